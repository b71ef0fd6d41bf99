"""Many fits at once: bootstraps, simulation studies and power, all on one runner."""
