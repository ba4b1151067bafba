"""Widgets, which only draw the state that they are bound to."""
