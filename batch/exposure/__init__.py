"""Exposure: how small a lie gets each declined applicant in, and what that would cost the lender."""
