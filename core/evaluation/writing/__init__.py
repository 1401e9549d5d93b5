"""Sets of prompts: reading them, writing for them, and sweeping a setting over them."""
