"""The experiment of Al-Rawi et al. (2017) on the Haxby data."""
