"""Talks to OpenAI-compatible endpoints: sends requests, and reads replies and refusals."""
