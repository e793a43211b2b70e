"""PySpark, checked against 4.3.0. It ships functions with cloudpickle."""

from picklefix.frameworks.schema import Call, Effect, Framework

_BUILDER = "pyspark.sql.SparkSession.builder"
_OPTIONS = ("appName", "master", "config", "enableHiveSupport")

TABLE = Framework(
    packages="pyspark",
    aliases={
        "pyspark.cloudpickle": "cloudpickle",
        "pyspark.context": "pyspark",
        "pyspark.sql.session": "pyspark.sql",
        **{f"{_BUILDER}.{name}()": _BUILDER for name in _OPTIONS},
        f"{_BUILDER}.getOrCreate()": "pyspark.sql.SparkSession()",
        "pyspark.sql.SparkSession.getActiveSession()": "pyspark.sql.SparkSession()",
        "pyspark.sql.SparkSession().sparkContext": "pyspark.SparkContext()",
        "pyspark.SparkContext.getOrCreate()": "pyspark.SparkContext()",
    },
    calls=(
        Call("pyspark.*"),
        Call(
            """
            *.aggregateByKey *.applyInPandas *.combineByKey *.flatMap *.flatMapValues
            *.foreachBatch *.foreachPartition *.keyBy *.mapInArrow *.mapInPandas *.mapPartitions
            *.mapPartitionsWithIndex *.mapValues *.parallelize *.reduceByKey *.sortBy
            pyspark.*.map pyspark.*.foreach pyspark.*.reduce
            """,
            Effect.BY_VALUE,
        ),
        # The result's column is labelled with the function's name.
        Call(
            "pyspark.sql.functions.udf pyspark.sql.functions.pandas_udf",
            Effect.READS_NAME | Effect.BY_VALUE,
            on="f 0",
        ),
        # Broadcast values, unlike functions, go through plain pickle.
        Call(
            "pyspark.SparkContext().broadcast",
            Effect.PICKLES | Effect.FINISHES,
            on="value 0",
        ),
    ),
)
