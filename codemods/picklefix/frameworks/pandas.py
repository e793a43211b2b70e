"""pandas, checked against 3.1.2."""

from picklefix.frameworks.schema import Call, Effect, Framework

TABLE = Framework(
    packages="pandas",
    reading_methods="""
        groupby agg aggregate apply map assign merge drop dropna fillna rename sort_values
        reset_index set_index head tail describe median quantile corr unique nunique value_counts
        notna rolling shift diff where pivot_table idxmax idxmin iterrows itertuples contains
        drop_duplicates sort_index
    """,
    calls=(
        Call("pandas.* *.applymap *.assign *.groupby *.pipe *.sort_index *.sort_values"),
        Call("pandas.to_pickle", Effect.PICKLES | Effect.FINISHES, on="obj 0"),
        Call("*.to_pickle", Effect.PICKLES | Effect.FINISHES, on="self"),
        Call("pandas.DataFrame", Effect.KEEPS, on="data 0"),
        Call("pandas.Series", Effect.COLLECTS, on="data 0"),
        # Given a list of functions, these label the results with the functions' names.
        Call("*.agg *.aggregate", Effect.READS_NAME, on="func 0"),
        Call("*.pivot_table", Effect.READS_NAME, on="aggfunc 3"),
        Call("pandas.pivot_table", Effect.READS_NAME, on="aggfunc 4"),
        Call("pandas.crosstab", Effect.READS_NAME, on="aggfunc 5"),
    ),
    handles={"a generator": "*.iterrows pandas.DataFrame().items pandas.read_csv().items"},
)
