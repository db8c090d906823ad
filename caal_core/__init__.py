"""Active learning when labels are few and classes uneven.

Each name is loaded on first use, from the module that `__init__.pyi` gives for it.
"""

import lazy_loader

from caal_core import sources

sources.track(__name__, __path__[0])
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
