"""The convolutions that Mask and GOAT are compared with. With edge features, `h_j` stands for `[h_j || e_ij]`."""
