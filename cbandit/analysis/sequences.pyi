def bound(count: float, mean: float, threshold: float, edge: float) -> float: ...
def log_evidence_of_lead(
    count: float,
    mean: float,
    rival_count: float,
    rival_mean: float,
    margin: float,
    ratio: float = 1.0,
) -> float: ...
