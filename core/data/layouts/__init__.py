"""What annotation tools and public data sets mean by their columns."""
