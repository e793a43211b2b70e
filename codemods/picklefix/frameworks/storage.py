"""Stores and clients whose objects refuse to be pickled.

Checked by pickling them, with lmdb 3.0.0, h5py 3.14.0, SQLAlchemy 2.1.10, psycopg2 2.9.13,
PyMongo 4.20.3, redis 8.2.1, boto3 1.45.8, httpx 0.29.0 and urllib3 2.8.1.
A `requests.Session` does pickle.
"""

from picklefix.frameworks.schema import Framework, Given, Remade

TABLE = Framework(
    packages="lmdb h5py sqlalchemy psycopg2 pymongo redis boto3 httpx urllib3",
    aliases={
        "boto3.session.Session": "boto3.Session",
        "lmdb.Environment": "lmdb.open",
        "redis.StrictRedis": "redis.Redis",
    },
    handles={
        "an LMDB environment": "lmdb.open",
        "an LMDB database": "lmdb.open().open_db",
        "an LMDB transaction": "lmdb.open().begin",
        "an LMDB cursor": "lmdb.open().begin().cursor",
        "an HDF5 file": "h5py.File",
        "an HDF5 group": "h5py.File().create_group h5py.File().require_group",
        "an HDF5 dataset": "h5py.File().create_dataset h5py.File().require_dataset",
        "a database connection": """
            psycopg2.connect pymongo.MongoClient
            redis.ConnectionPool redis.Redis redis.Redis.from_url redis.from_url
            sqlalchemy.create_engine sqlalchemy.create_engine().connect sqlalchemy.orm.Session
        """,
        "a network client": """
            boto3.Session boto3.Session().client boto3.Session().resource boto3.client
            boto3.resource httpx.AsyncClient httpx.Client urllib3.PoolManager
        """,
    },
    remade=(
        Remade("h5py.File", "hdf5", "name", Given("mode 1", (None, "r"))),
        Remade("lmdb.open", "lmdb", "path", Given("readonly", (True,))),
    ),
)
