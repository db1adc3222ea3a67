"""Gives every kind of model one interface, and adds limits, retries, a cache and accounting."""
