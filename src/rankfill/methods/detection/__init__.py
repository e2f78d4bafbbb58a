"""Cells that are empty because their values lie beyond a limit of detection."""
