"""Forward, backward and Viterbi recursions over one tile. They see likelihoods, never families."""
