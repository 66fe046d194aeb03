"""From files and images to checked arrays. Repairs are appended to the caller's `notes`."""
