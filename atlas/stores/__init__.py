"""The clip cache and the zarr activation stores."""
