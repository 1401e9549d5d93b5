"""Where models come from: presets, the Hub, folders and runs."""
