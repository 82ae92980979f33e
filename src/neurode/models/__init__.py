"""The estimators. They check and encode what users give them, and call down."""
