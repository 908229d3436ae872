"""Commands and keywords as they come live, built from validation speakers."""
