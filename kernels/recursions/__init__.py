"""Forward, backward and Viterbi recursions over one block. They see likelihoods, never families."""
