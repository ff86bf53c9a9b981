"""What could not start, kept so that a change wakes only the tasks that it can help.

A blocked demand is parked (`parking`) in a cohort of its like (`waiting`). A cohort that waits for
room lies in a rack (`racks`, `shelves`), to which freed room is offered (`offers`, `rooms`).
"""
