"""The HTTP API and the viewer, which `retentive serve` runs. It uses only the public interface of the rest."""
