"""Whose workspace this browser is looking at."""

import os
import secrets
from pathlib import Path

import streamlit as st

from hierviz.workspace.home import Workspace, file_stem

CLASSROOM_VARIABLE = "HIERVIZ_CLASSROOM"
"""Set by `hierviz app --classroom` to the folder that holds the browsers' scratch workspaces."""
BROWSER_COOKIE = "hierviz_browser"


def is_classroom() -> bool:
    """In a classroom, pages offer the samples only: no server paths, uploads or downloads."""
    return CLASSROOM_VARIABLE in os.environ


def workspace() -> Workspace:
    if "_workspace" not in st.session_state:
        st.session_state["_workspace"] = Workspace.open(_scratch_root() if is_classroom() else None)
    opened: Workspace = st.session_state["_workspace"]
    return opened


def _scratch_root() -> Path:
    # A browser that refuses the cookie gets a workspace that lasts as long as its tab.
    browser = st.context.cookies.get(BROWSER_COOKIE) or secrets.token_hex(16)
    return Path(os.environ[CLASSROOM_VARIABLE]) / file_stem(browser)
