"""Runs a plan: settings -> items -> replies -> item results -> summary -> gates."""
