"""scikit-learn, checked against 1.9.1."""

from picklefix.frameworks.schema import Call, Effect, Framework, Given, members

# These fit clones of their estimators, and cloning deep-copies what a partial has bound.
_META_ESTIMATORS = """
    sklearn.calibration.CalibratedClassifierCV
    sklearn.compose.ColumnTransformer sklearn.compose.TransformedTargetRegressor
    sklearn.ensemble.AdaBoostClassifier sklearn.ensemble.AdaBoostRegressor
    sklearn.ensemble.BaggingClassifier sklearn.ensemble.BaggingRegressor
    sklearn.ensemble.VotingClassifier sklearn.ensemble.VotingRegressor
    sklearn.feature_selection.RFE sklearn.feature_selection.RFECV
    sklearn.feature_selection.SelectFromModel sklearn.feature_selection.SequentialFeatureSelector
    sklearn.gaussian_process.GaussianProcessClassifier
    sklearn.gaussian_process.GaussianProcessRegressor
    sklearn.impute.IterativeImputer sklearn.linear_model.RANSACRegressor
    sklearn.model_selection.FixedThresholdClassifier
    sklearn.model_selection.TunedThresholdClassifierCV
    sklearn.multiclass.OneVsOneClassifier sklearn.multiclass.OneVsRestClassifier
    sklearn.multiclass.OutputCodeClassifier
    sklearn.multioutput.ClassifierChain sklearn.multioutput.RegressorChain
    sklearn.multioutput.MultiOutputClassifier sklearn.multioutput.MultiOutputRegressor
    sklearn.semi_supervised.SelfTrainingClassifier
"""
_STACKS = "sklearn.ensemble.StackingClassifier sklearn.ensemble.StackingRegressor"
_SEARCHES = """
    sklearn.model_selection.GridSearchCV sklearn.model_selection.HalvingGridSearchCV
    sklearn.model_selection.RandomizedSearchCV sklearn.model_selection.HalvingRandomSearchCV
"""
_PIPELINES = "sklearn.pipeline.Pipeline sklearn.pipeline.make_pipeline"
_SPLITTERS = """
    GroupKFold GroupShuffleSplit KFold LeaveOneGroupOut LeaveOneOut RepeatedKFold ShuffleSplit
    RepeatedStratifiedKFold StratifiedGroupKFold StratifiedKFold StratifiedShuffleSplit
    TimeSeriesSplit
"""
_SPLITS = " ".join(f"{name}().split" for name in _SPLITTERS.split())

TABLE = Framework(
    packages="sklearn",
    machine_learning=True,
    aliases={
        "sklearn.clone": "sklearn.base.clone",
        "sklearn.externals.joblib": "joblib",  # in older releases
        "sklearn.utils.parallel": "joblib",
    },
    saved_classes=f"""
        sklearn.base.* sklearn.cluster.* sklearn.compose.* sklearn.covariance.*
        sklearn.cross_decomposition.* sklearn.decomposition.* sklearn.discriminant_analysis.*
        sklearn.dummy.* sklearn.ensemble.* sklearn.feature_extraction.* sklearn.feature_selection.*
        sklearn.frozen.* sklearn.gaussian_process.* sklearn.impute.* sklearn.isotonic.*
        sklearn.kernel_approximation.* sklearn.kernel_ridge.* sklearn.linear_model.*
        sklearn.manifold.* sklearn.mixture.* sklearn.naive_bayes.* sklearn.neighbors.*
        sklearn.neural_network.* sklearn.pipeline.* sklearn.preprocessing.*
        sklearn.random_projection.* sklearn.semi_supervised.* sklearn.svm.* sklearn.tree.*
        sklearn.compose.make_column_transformer sklearn.pipeline.make_union
        {_META_ESTIMATORS} {_SEARCHES} {_PIPELINES}
    """,
    handles={"a generator": members("sklearn.model_selection", _SPLITS)},
    fluent_methods="fit partial_fit set_params set_output",
    verbatim_classes="sklearn.*",
    reassigning_classes="sklearn.*",
    result_methods="fit_transform fit_predict transform predict predict_proba score",
    reading_methods="""
        predict transform inverse_transform score score_samples decision_function kneighbors
        get_params get_feature_names_out tokenize
    """,
    mutating_methods="fit partial_fit fit_transform",
    plain_state="""
        sklearn.base.ClassifierMixin sklearn.base.RegressorMixin sklearn.base.TransformerMixin
        sklearn.base.ClusterMixin sklearn.base.MetaEstimatorMixin
    """,
    hooked_state="sklearn.base.BaseEstimator",
    calls=(
        Call("sklearn.*"),
        Call("sklearn.base.clone", Effect.RETURNS | Effect.COPIES, on="estimator 0"),
        Call(f"{_META_ESTIMATORS} {_STACKS} {_SEARCHES} {_PIPELINES}", Effect.KEEPS),
        Call(
            _META_ESTIMATORS,
            Effect.COPIES,
            on="estimator base_estimator estimators regressor transformer transformers kernel 0",
        ),
        Call(_STACKS, Effect.COPIES, on="estimators 0 final_estimator 1"),
        Call(_SEARCHES, Effect.COPIES, on="estimator 0 param_grid param_distributions 1"),
        Call(_PIPELINES, Effect.COPIES, unless=Given("memory", (None,))),
        Call("sklearn.compose.make_column_transformer", Effect.KEEPS | Effect.COPIES),
        Call("sklearn.pipeline.make_union sklearn.utils.Bunch", Effect.KEEPS),
        Call("sklearn.metrics.make_scorer", Effect.KEEPS | Effect.LABELS),
        Call(
            """
            sklearn.model_selection.cross_val_predict sklearn.model_selection.cross_val_score
            sklearn.model_selection.cross_validate sklearn.model_selection.learning_curve
            sklearn.model_selection.permutation_test_score sklearn.model_selection.validation_curve
            sklearn.model_selection.LearningCurveDisplay.from_estimator
            sklearn.model_selection.ValidationCurveDisplay.from_estimator
            """,
            Effect.COPIES,
            on="estimator 0",
        ),
        Call(
            """
            sklearn.utils.estimator_checks.check_estimator
            sklearn.utils.estimator_checks.parametrize_with_checks
            """,
            Effect.COPIES | Effect.PICKLES,
            on="estimator estimators 0",
        ),
        Call("*.set_params", Effect.RECEIVER_KEEPS),
    ),
)
