# Weights of the loss with which the decoder's last layer is tuned to one request.
float64 p1 0.6              # keep the shape
float64 p2 0.2              # meet the goal
float64 p3 0.2              # meet the via-points
float64 tolerance 0.0025    # m; a result that misses by more is refused
