"""The airline's own rules for changes that the passenger chooses, and waivers of them."""
