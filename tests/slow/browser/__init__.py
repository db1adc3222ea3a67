"""The HTML pages in headless Chromium."""
