"""The classes that stand in for read-only handles. Each pickles as the call that made it."""

# Only a path is made absolute: the call may take a buffer.
_REMEMBER = """
        if isinstance({path}, (str, <os.PathLike>)):
            {path} = <os.path>.abspath({path})"""
_OPENS = (
    """
    def __init__(self, {path}: <Any>, *args: <Any>, **kwargs: <Any>) -> None:
        super().__init__({path}, *args, **kwargs)"""
    + _REMEMBER
)
ARCHIVE = (
    '''
class {name}({base}):
    """An open file cannot be pickled, so this one is saved as the call that opens it."""
'''
    + _OPENS
    + """
        self._reopen = <functools.partial>(type(self), {path}, *args, **kwargs)

    def __reduce__(self) -> <Any>:
        return self._reopen, ()
"""
)
HDF5 = (
    '''
class {name}Node:
    """An HDF5 object cannot be pickled, so this one is saved as the call that gave it."""

    def __reduce__(self) -> <Any>:
        return self._reopen, ()

    def __getitem__(self, key: <Any>, *args: <Any>, **kwargs: <Any>) -> <Any>:
        item = super().__getitem__(key, *args, **kwargs)
        if type(item) in (<h5py.Group>, <h5py.Dataset>):
            item.__class__ = {name}Group if type(item) is <h5py.Group> else {name}Dataset
            item._reopen = <functools.partial>(<operator.getitem>, self, key)
        return item


class {name}Group({name}Node, <h5py.Group>):
    pass


class {name}Dataset({name}Node, <h5py.Dataset>):
    pass


class {name}({name}Node, {base}):'''
    + _OPENS
    + """
        self._reopen = <functools.partial>(type(self), {path}, *args, **kwargs)
"""
)
NPZ = '''
class {name}(<numpy.lib>.npyio.NpzFile):
    """An open file cannot be pickled, so this one is saved as the call that opens it."""

    @classmethod
    def load(cls, file: <Any>, *args: <Any>, **kwargs: <Any>) -> <Any>:
        data = {base}(file, *args, **kwargs)
        if isinstance(data, <numpy.lib>.npyio.NpzFile) and isinstance(file, (str, <os.PathLike>)):
            data.__class__ = cls
            data._reopen = <functools.partial>(cls.load, <os.path>.abspath(file), *args, **kwargs)
        return data

    def __reduce__(self) -> <Any>:
        return self._reopen, ()
'''
VALUE = '''
class {name}({base}):
    """This cannot be pickled as it is, so it is saved as its format."""

    def __reduce__(self) -> <Any>:
        return type(self), (self.format,)
'''
_SEEKS = """
        self._folder = <os.getcwd>()

    def __reduce_ex__(self, protocol: <Any>) -> <Any>:
        path = <os.path>.join(self._folder, self.name)
        return %s, self.tell()

    def __setstate__(self, position: int) -> None:
        self.seek(position)
"""
BINARY_FILE = (
    '''
class {name}(<io.BufferedReader>):
    """An open file cannot be pickled, so this one is saved as its path and its position."""

    def __init__(self, file: <Any>, mode: str = "rb") -> None:
        super().__init__(open(file, mode, buffering=0))'''
    + _SEEKS % "type(self), (path,)"
)
TEXT_FILE = (
    '''
class {name}(<io.TextIOWrapper>):
    """An open file cannot be pickled, so this one is saved as its path and its position."""

    def __init__(self, file: <Any>, mode: str = "r", **options: <Any>) -> None:
        super().__init__(open(file, "rb"), **options)
        self.mode, self._options = mode, options'''
    + _SEEKS % ("<functools.partial>(type(self), **self._options), (path,)")
)
