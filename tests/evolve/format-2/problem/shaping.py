def compute_success(speed):
    return 1 - (speed - 0.3) ** 2
