UNSURE: str
