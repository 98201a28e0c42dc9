"""Rewriting a drawn or written pattern as the SMARTS alternatives that its author means."""
