"""What a model with given parameters says about data: scores, states, predictions, forecasts and draws."""
