"""Questions in, explanations out. It sees what the asker may see, and changes nothing."""
