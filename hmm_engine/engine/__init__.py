"""The one door to the kernels: it packs data sets, runs the kernels and unpacks. The layers above see arrays."""
