"""The smallest lie that gets a declined applicant in."""
