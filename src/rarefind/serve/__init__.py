"""A scoring server: FastAPI on Uvicorn."""
