"""Captum maps, expert regions and their overlap."""
