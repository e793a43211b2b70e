"""What the names in a project's own code say about the use of a class or function."""

from picklefix.frameworks.schema import Framework

TABLE = Framework(
    saved_words="""
        Tokenizer Tokeniser Segmenter Stemmer Lemmatizer Tagger Chunker Vocab Vocabulary Lexicon
        Vectorizer Featurizer Preprocessor Scaler Imputer Embedder Embedding Embeddings
        Model Estimator Classifier Regressor Forecaster Predictor Recommender Clusterer
        Dataset Corpus Collator Augmenter Augmentation Transform Result Results
    """,
    saved_methods="""
        fit partial_fit fit_transform predict predict_proba learn_one tokenize state_dict
        get_params from_pretrained
    """,
    running_words="""
        Trainer Runner Launcher Loop Executor App Application View Window Widget Dialog GUI Demo
        Server Client Connection Session Logger Writer Streamer Tracker Profiler Timer Handle
        Closure Iterator Iter Context Handler Saver Monitor Watcher Visualizer Service
        Script Command Tracer Sink Reporter Exporter
    """,
    tool_words="""
        Manager Backend Task Registry Factory Patcher Pool Proxy Future Interpreter
        Experiment Evaluator Accumulator Stepper Inference Status Debug
    """,
    export_words="export onnx torchscript tensorrt trt openvino coreml tflite",
    driven_names="model net network mod engine trainer learner dataloader dataloaders",
)
