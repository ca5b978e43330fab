import type { BrokerSettings } from "../../config/types.js";

type Topics = BrokerSettings["topics"];

/** The topics of mappings in force that one config has dropped. A typo in a topic must not cost their messages. */
export class FormerTopics {
  private checkedVersion = -1;

  private constructor(
    public topics: Topics,
    private readonly ask: () => Promise<Topics>,
  ) {}

  static async find(ask: () => Promise<Topics>): Promise<FormerTopics> {
    return new FormerTopics(await ask(), ask);
  }

  /** Asks again if the mappings in force have changed, and tells whether the topics have. */
  async refresh(mappingsVersion: number): Promise<boolean> {
    const before = this.topics.length;
    if (before === 0 || mappingsVersion === this.checkedVersion) return false;
    this.topics = await this.ask();
    this.checkedVersion = mappingsVersion;
    return this.topics.length !== before;
  }
}
