"""From files and samples to tables, validated groupings and scikit-learn transformers."""
