"""`python -m stentor.service`: the server, set up by its environment alone."""

import sys

if __name__ == "__main__":  # child processes import this module again, and need none of this
    from stentor.engine.errors import StentorError
    from stentor.service.server import serve
    from stentor.service.settings import Settings

    try:
        serve(Settings.load())
    except StentorError as error:
        sys.exit(str(error))
