"""The lesson that `sensimnet demo` writes: one offline page for a class of 20 minutes.

Python works out a *frame* for each state of a step: the texts and sizes to show. The page's script
only puts a frame in place, except in the three steps whose states are too many to list.
"""

from sensimnet.lessons.lesson.page import lesson_page

__all__ = ["lesson_page"]
