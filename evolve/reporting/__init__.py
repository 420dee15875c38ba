"""Results as text, figures and pages. No other layer formats results."""
