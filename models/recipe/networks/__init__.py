"""What the trainers of the networks share."""
