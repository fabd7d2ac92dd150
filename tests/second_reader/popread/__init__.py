"""A Poppack reader written from the specification alone, to show that the specification suffices.

It shares no code with the library, and is only a useful check for as long as that stays so.
"""
