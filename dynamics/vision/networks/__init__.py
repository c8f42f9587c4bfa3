"""Networks that we train. They know nothing of files, devices or loops."""
