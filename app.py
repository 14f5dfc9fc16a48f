"""The app's entry point: `streamlit run app.py`."""

from hierviz.ui.router import run_app

run_app()
