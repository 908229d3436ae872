"""Enrolment, identification, and the speaker HMMs."""
