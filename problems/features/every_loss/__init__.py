"""The feature map of least deficiency."""
