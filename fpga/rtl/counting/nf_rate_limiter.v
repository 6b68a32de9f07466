// Charges each frame's length to its slot's bucket, and drops it if that holds too little. It has no flows, so DEPTH
// changes nothing. A signal's suffix is its stage.
`default_nettype none
`include "nf_defs.vh"
`include "nf_rate_limiter.vh"

module nf_rate_limiter #(
    parameter WIDTH = 512,
    parameter DEPTH = 4096,
    parameter CHAINS = 64
) (
    input  wire                      clk,
    input  wire                      rst,
    input  wire [47:0]               now,

    input  wire [WIDTH-1:0]          s_axis_tdata,
    input  wire [WIDTH/8-1:0]        s_axis_tkeep,
    input  wire                      s_axis_tvalid,
    output wire                      s_axis_tready,
    input  wire                      s_axis_tlast,
    input  wire [`NF_USER_BITS-1:0]  s_axis_tuser,

    output wire [WIDTH-1:0]          m_axis_tdata,
    output wire [WIDTH/8-1:0]        m_axis_tkeep,
    output wire                      m_axis_tvalid,
    input  wire                      m_axis_tready,
    output wire                      m_axis_tlast,
    output wire [`NF_USER_BITS-1:0]  m_axis_tuser,

    input  wire [15:0]               reg_addr,
    input  wire [31:0]               reg_wdata,
    input  wire                      reg_write,
    input  wire                      reg_read,
    output wire [31:0]               reg_rdata,
    output wire                      reg_done,

    output wire [`NF_EVENT_BITS-1:0] m_event_data,
    output wire                      m_event_valid,
    input  wire                      m_event_ready
);
    localparam SLOT = CHAINS > 1 ? $clog2(CHAINS) : 1;
    localparam BUCKET = `NF_RATE_LIMITER_BUCKET_BITS, LENGTH = `NF_USER_LENGTH_BITS, TIME = `NF_USER_TIME_BITS;
    localparam [12:0] PRICE = `NF_RATE_LIMITER_TOKENS_PER_BYTE;

    wire [7:0] set_slot, refill_slot;
    wire [BUCKET-1:0] set_forward, set_reverse, forward3, reverse3;
    wire setting, set_shared, refilling, shared3;

    nf_rate_limiter_registers #(.WIDTH(WIDTH), .DEPTH(DEPTH), .CHAINS(CHAINS)) registers (
        .clk(clk), .rst(rst), .reg_addr(reg_addr), .reg_wdata(reg_wdata), .reg_write(reg_write), .reg_read(reg_read),
        .reg_rdata(reg_rdata), .reg_done(reg_done),
        .buckets_slot(set_slot), .buckets_forward(set_forward), .buckets_reverse(set_reverse),
        .buckets_shared(set_shared), .buckets_start(setting), .buckets_done(1'b1),
        .refill_slot(refill_slot), .refill_start(refilling), .refill_done(1'b1)
    );

    reg [5:1] valid;
    reg [`NF_USER_BITS-1:0] user1;
    reg [(2<<SLOT)-1:0] started;
    reg [SLOT:0] bucket4, bucket5;
    reg [BUCKET-1:0] terms4, terms5;
    reg [LENGTH-1:0] length4;
    reg [LENGTH+12:0] cost5;
    reg first, fresh5;

    wire [SLOT-1:0] slot1 = user1[`NF_USER_SLOT_LOW+:SLOT];
    wire [SLOT-1:0] slot3;
    wire [LENGTH-1:0] length3;
    wire [TIME-1:0] time5;
    wire backward3, answered, paid, note;
    wire entering = s_axis_tvalid && s_axis_tready;
    wire second3 = backward3 && !shared3;
    wire unused = &{1'b0, now, set_slot, refill_slot, user1, note, m_event_ready};

    nf_ram #(.BITS(2 * BUCKET + 1), .DEPTH(1 << SLOT)) settings (
        .clk(clk), .write(setting), .write_address(set_slot[SLOT-1:0]),
        .write_data({set_shared, set_reverse, set_forward}),
        .read(1'b1), .read_address(slot1), .advance(1'b1), .read_data({shared3, reverse3, forward3})
    );
    nf_delay #(.BITS(SLOT + LENGTH + 1), .CYCLES(2)) packet_to_3 (
        .clk(clk), .in({slot1, user1[`NF_USER_LENGTH], user1[`NF_USER_REVERSE]}), .out({slot3, length3, backward3})
    );
    nf_delay #(.BITS(TIME), .CYCLES(4)) time_to_5 (.clk(clk), .in(user1[`NF_USER_TIME]), .out(time5));

    integer b;
    always @(posedge clk) begin
        if (entering) first <= s_axis_tlast;
        {valid, user1} <= {valid[4:1], entering && first, s_axis_tuser};
        {bucket4, terms4, length4} <= {slot3, second3, second3 ? reverse3 : forward3, length3};
        {bucket5, terms5, fresh5} <= {bucket4, terms4, !started[bucket4]};
        cost5 <= length4 * PRICE;
        if (valid[4]) started[bucket4] <= 1'b1;
        for (b = 0; b < 1 << SLOT; b = b + 1)
            if (refilling && refill_slot[SLOT-1:0] == b[SLOT-1:0]) started[2*b+:2] <= 2'b00;
        if (rst) {first, valid} <= 6'b100000;
    end

    nf_buckets #(.ADDRESS_BITS(SLOT + 1), .TOKENS(`NF_RATE_LIMITER_BUCKET_SIZE_BITS), .COST(LENGTH + 13)) buckets (
        .clk(clk), .rst(rst), .valid(valid[5]), .bucket(bucket5), .fresh(fresh5), .moment(time5),
        .rate(terms5[`NF_RATE_LIMITER_BUCKET_RATE]), .size(terms5[`NF_RATE_LIMITER_BUCKET_SIZE]), .cost(cost5),
        .answered(answered), .paid(paid)
    );

    assign {m_event_valid, m_event_data} = 0;

    nf_gate #(.WIDTH(WIDTH), .HOLD(1), .LATENCY(15)) gate (
        .clk(clk), .rst(rst), .pause(1'b0), .verdict_valid(answered),
        .verdict_drop(paid ? `NF_DROP_NONE : `NF_DROP_OVER_RATE), .verdict_label(4'd0), .verdict_note(1'b0),
        .s_axis_tdata(s_axis_tdata), .s_axis_tkeep(s_axis_tkeep), .s_axis_tvalid(s_axis_tvalid),
        .s_axis_tready(s_axis_tready), .s_axis_tlast(s_axis_tlast), .s_axis_tuser(s_axis_tuser),
        .m_axis_tdata(m_axis_tdata), .m_axis_tkeep(m_axis_tkeep), .m_axis_tvalid(m_axis_tvalid),
        .m_axis_tready(m_axis_tready), .m_axis_tlast(m_axis_tlast), .m_axis_tuser(m_axis_tuser), .m_note(note)
    );
endmodule

`default_nettype wire
