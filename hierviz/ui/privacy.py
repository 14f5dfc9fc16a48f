"""Keeps Streamlit from contacting other hosts."""

from streamlit import net_util


def stop_address_lookups() -> None:
    """Streamlit asks an outside service for this machine's address on a cross-origin request.

    It has no setting for that. Without the answer such a request is refused, as it should be.
    """
    for lookup in ("get_external_ip", "get_internal_ip"):
        setattr(net_util, lookup, lambda: None)
