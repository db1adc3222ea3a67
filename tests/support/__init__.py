"""What the tests share: an endpoint on loopback, made-up data, and the published runs."""
