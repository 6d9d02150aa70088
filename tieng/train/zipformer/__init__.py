"""The Zipformer transducer: the model, its kernels and its export."""
