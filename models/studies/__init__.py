"""What studies are asked, and what they answer."""
