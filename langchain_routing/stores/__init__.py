"""Where session pins and open circuits are kept."""
