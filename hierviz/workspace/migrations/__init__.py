"""All that hierviz knows of its earlier formats. The rest of the code knows only the current one.

`steps` says how records change, and `apply` changes them safely. What cannot be rewritten without
the user's data is upgraded as it is read: `answers`, `samples`, and `readings` for the data itself.
Nothing here imports the rest of `workspace`.
"""
