"""What writes a pickle to a file and reads it back, in every library."""

from picklefix.frameworks.schema import Framework

TABLE = Framework(
    savers={
        "pickle.dump joblib.dump torch.save": "file filename f 1",
        "pandas.to_pickle": "filepath_or_buffer 1",
        "numpy.save numpy.savez numpy.savez_compressed": "file 0",
        "pickle.dumps": "",  # to whatever is given the result
    },
    loaders={
        """
        pickle.load pickle.loads dill.load cloudpickle.load joblib.load torch.load numpy.load
        pandas.read_pickle
        """: "file filename f filepath_or_buffer 0",
    },
)
